"""Log formats, one a file. `reader.LogReader` recognises them by content."""
