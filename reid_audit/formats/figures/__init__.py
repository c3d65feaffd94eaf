"""From a log or a JSON file to claimed figures."""
