"""The crawl of WikiArt that enriches ArtEmis."""
