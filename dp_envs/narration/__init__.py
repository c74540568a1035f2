"""Problems in words and characters: the `ansi` mode, and the pictures' captions."""
