"""Plain data that says where states lie on a page, shared by tables and pictures."""
