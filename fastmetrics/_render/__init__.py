"""Plain data as text, CSV, HTML and plots. Nothing here knows a result class."""
