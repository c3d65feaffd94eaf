"""From scores and labels to metrics. Nothing here reads files or prints."""
