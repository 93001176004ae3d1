"""What the dashboard and the review page share: the web server, its guards and the style."""
