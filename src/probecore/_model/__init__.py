"""Values. They import no other room."""
