"""Starting, joining and supervising ranks."""
