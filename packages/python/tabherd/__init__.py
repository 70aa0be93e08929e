"""A client for Tabherd's REST API, `/v1`."""

from .client import Client, TabherdError
from .types import Action, Credential, File, Login, Run, RunOptions, Status, Token

__all__ = ["Action", "Client", "Credential", "File", "Login", "Run", "RunOptions", "Status", "TabherdError", "Token"]
