"""Pictures as the page names them: their steps, the latents that those lead to, and the code that does the same."""
