"""An OpenID Connect provider on loopback. `claims` and `key` decide what its ID tokens say, and who signs them."""

import time
from base64 import urlsafe_b64encode
from hashlib import sha256
from urllib.parse import urlencode

from aiohttp import BasicAuth, web
from joserfc import jwt
from joserfc.jwk import ECKey

from .fakes import Services

SECRET = "of-the-client"


class Provider(Services):
    def __init__(self):
        super().__init__(app=web.Application())
        self.key = self._published = ECKey.generate_key(parameters={"kid": "1"})
        self.claims, self._asked = {}, None
        self.app.router.add_get("/.well-known/openid-configuration", self._describe)
        self.app.router.add_get("/keys", self._keys)
        self.app.router.add_get("/authorize", self._authorize)
        self.app.router.add_post("/token", self._token)

    async def _describe(self, _):
        paths = {"issuer": "", "authorization_endpoint": "/authorize", "token_endpoint": "/token", "jwks_uri": "/keys"}
        addresses = {name: self.url + path for name, path in paths.items()}
        return web.json_response(addresses | {"id_token_signing_alg_values_supported": ["ES256"]})

    async def _keys(self, _):
        return web.json_response({"keys": [self._published.as_dict(private=False)]})

    async def _authorize(self, request):
        self._asked = asked = request.query
        raise web.HTTPFound(f"{asked['redirect_uri']}?{urlencode({'code': 'c', 'state': asked['state']})}")

    async def _token(self, request):
        form, asked = await request.post(), self._asked
        challenge = urlsafe_b64encode(sha256(form["code_verifier"].encode()).digest()).decode().rstrip("=")
        if (challenge, BasicAuth.decode(request.headers["authorization"]).password) != (
            asked["code_challenge"],
            SECRET,
        ):
            return web.json_response({"error": "invalid_grant"}, status=400)
        now = int(time.time())
        claims = {
            "iss": self.url,
            "sub": "1",
            "aud": asked["client_id"],
            "nonce": asked["nonce"],
            "iat": now,
            "exp": now + 60,
        }
        token = jwt.encode({"alg": "ES256", "kid": "1"}, claims | self.claims, self.key)
        return web.json_response({"access_token": "a", "token_type": "Bearer", "id_token": token})
