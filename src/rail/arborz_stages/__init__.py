"""What ArborZ's informers and estimators share. RAIL finds the stages built on it elsewhere."""
