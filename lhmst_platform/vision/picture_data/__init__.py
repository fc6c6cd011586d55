"""The bytes of a file that decide its upright picture, found without decoding it. Editing metadata leaves them alone."""
