"""The bytes of a file that decide its upright picture, found without decoding it. Metadata is not among them."""
