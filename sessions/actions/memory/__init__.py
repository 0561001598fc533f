"""Memory: choosing what a turn quotes, and showing it in each request of that turn."""
