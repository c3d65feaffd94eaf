"""One module per output. Each reads only the `Report`."""
