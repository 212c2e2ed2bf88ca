"""The bundled handwriting fonts: one folder a family, listed in manifest.json."""
