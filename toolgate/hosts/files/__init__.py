"""Reading and changing the files of other programs, so that all else in them survives."""
