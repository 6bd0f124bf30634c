"""The built-in synthetic gallery: its catalogue, its pictures and a loopback site that serves them."""
