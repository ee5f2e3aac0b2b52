"""Imports the ArborZ stages, so that `rail.stages.import_and_attach_all()` finds them."""
