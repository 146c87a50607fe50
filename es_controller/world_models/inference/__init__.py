"""Seeing through a world model: a frame becomes a latent z, and an LSTM keeps a memory h. No torch here."""
