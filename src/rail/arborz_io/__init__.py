"""Input and output below the stages: catalogues in, models and PDFs out."""
