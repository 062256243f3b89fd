"""Three games that ask a language model to hold something that it never wrote down."""
