"""The generator and discriminator networks. A recipe's settings decide which of them are built."""
