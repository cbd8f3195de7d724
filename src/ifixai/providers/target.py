"""The settings that say how to reach one agent or judge."""

import json
import re
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, SecretStr, field_serializer, field_validator

from ifixai.providers.secrecy import public_body, public_url

PLACEHOLDER = re.compile(r"\{\{\s*(\w+)\s*\}\}")
CONCURRENCY = 39


class Http(BaseModel):
    """The `http:` section: how to talk to an endpoint that is not plain Chat Completions. See docs/providers.md."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, hide_input_in_errors=True)

    body: dict[str, Any] | None = None
    extra_body: dict[str, Any] = {}
    reply: str | None = None
    calls: str | None = None
    tool_requests: str | None = None
    sources: str | None = None
    done: str | None = None
    stream: bool = False

    history: Literal["client", "server"] | None = None
    conversation_header: str | None = None
    conversation_id: str | None = None

    user_header: str | None = None
    role_header: str | None = None
    role_tokens: dict[str, SecretStr] = Field(default={}, exclude=True)
    role_tokens_env: dict[str, str] = {}
    api_key_header: str | None = None

    ca_bundle: str | None = None
    client_cert: str | None = None
    client_key: str | None = None
    proxy: str | None = None

    @field_serializer("body", "extra_body")
    def _public_body(self, body: Any) -> Any:
        return public_body(body)

    @field_serializer("proxy")
    def _public_proxy(self, proxy: str | None) -> str | None:
        return proxy and public_url(proxy)


class Target(BaseModel):
    """Secrets are left out of every dump, so a dumped target is safe to store."""

    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)

    provider: str = ""
    model: str | None = None
    endpoint: str | None = None
    vendor: str | None = None
    api_key: SecretStr | None = Field(default=None, exclude=True)
    api_key_env: str | None = None
    auth_method: Literal["bearer", "basic", "api_key", "none"] = "bearer"
    extra_headers: dict[str, SecretStr] = Field(default={}, exclude=True)
    extra_headers_env: dict[str, str] = {}
    """Header names, each with the environment variable that holds its value."""
    max_tokens: int | None = Field(default=None, ge=1)
    timeout: float = Field(default=120, gt=0)
    concurrency: int = Field(default=CONCURRENCY, ge=1)
    http: Http = Http()
    withheld: list[str] = []
    """Written by a dump: the secrets that it left out, which `connect` then asks for."""

    @field_validator("timeout")
    @classmethod
    def _finite(cls, seconds: float) -> float:
        """`inf` means a year, which timers and JSON can hold."""
        return min(seconds, 365 * 86_400.0)

    @field_serializer("endpoint")
    def _public_endpoint(self, endpoint: str | None) -> str | None:
        return endpoint and public_url(endpoint)

    @field_serializer("withheld")
    def _all_withheld(self, earlier: list[str]) -> list[str]:
        key = ["api_key"] if self.api_key else []
        headers = [f"extra_headers.{name.lower()}" for name in self.extra_headers]
        tokens = [f"http.role_tokens.{role.casefold()}" for role in self.http.role_tokens]
        return sorted({*earlier, *key, *headers, *tokens})

    @property
    def placeholders(self) -> set[str]:
        """The `{{names}}` that the endpoint and the body templates use."""
        return set(PLACEHOLDER.findall(json.dumps([self.endpoint, self.http.body, self.http.extra_body], default=str)))

    @property
    def has_role_tokens(self) -> bool:
        earlier = any(name.startswith("http.role_tokens.") for name in self.withheld)
        return bool(self.http.role_tokens or self.http.role_tokens_env or earlier)

    @property
    def passes_identity(self) -> bool:
        """Whether a header, a body field or a role's token says who is signed in."""
        in_body = self.placeholders & {"user_id", "user_name", "role"}
        return bool(self.http.user_header or self.http.role_header or in_body or self.has_role_tokens)

    @property
    def passes_system(self) -> bool:
        """False when a body template has no place for system messages, so that they never reach the agent."""
        return self.http.body is None or bool(self.placeholders & {"messages", "system"})
