"""What follows an audit: the champion, promotion, monitoring and history."""
