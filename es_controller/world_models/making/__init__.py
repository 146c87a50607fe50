"""Making a world model: collect episodes, train the VAE, encode, train the MDN-RNN. Only here is torch imported."""
