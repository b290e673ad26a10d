"""From tokens to attribute ids. Nothing here knows of weights."""
