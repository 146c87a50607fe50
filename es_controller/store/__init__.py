"""Files: each with a format version, none with pickle, all replaced in one step."""
