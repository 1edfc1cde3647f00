"""Other libraries' environments under planax's episode convention. Each library is imported on use."""
