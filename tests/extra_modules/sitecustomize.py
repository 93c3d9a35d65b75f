"""With this folder on PYTHONPATH, a site also finds the modules beside this file."""

from pathlib import Path

from fedflow import components

components.__path__.append(str(Path(__file__).parent))
