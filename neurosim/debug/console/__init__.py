"""The debugger's command language and interactive prompt."""
