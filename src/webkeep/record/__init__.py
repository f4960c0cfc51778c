"""Records what a person browses, through a proxy that passes everything on and stores it in the pauses."""
