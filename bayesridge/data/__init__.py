"""The user's data made into validated values: the encoding, the rows and the reduction."""
