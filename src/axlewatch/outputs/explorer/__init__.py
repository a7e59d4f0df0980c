"""`explore`: a page that shows the real code at work, from a frame on the bus to a poisoned fleet."""
