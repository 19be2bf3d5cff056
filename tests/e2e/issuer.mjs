// node - INBOX_URL, in the folder that holds oidc-provider. It prints the issuer's URL.
import { once } from "node:events";
import { createServer } from "node:http";
import Provider from "oidc-provider";

const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
// Not 127.0.0.1, so that a browser takes the issuer and the inbox for two sites.
const url = `http://localhost:${server.address().port}`;
const redirect_uris = [`${process.argv[2]}/inbox/signin/callback`];

const provider = new Provider(url, {
  clients: [
    { client_id: "inbox", client_secret: "dummy secret:+", redirect_uris },
    { client_id: "public", token_endpoint_auth_method: "none", redirect_uris },
  ],
  pkce: { required: () => true },
  claims: { email: ["email", "email_verified"] },
  findAccount: (_, login) => ({
    accountId: login,
    claims: () => ({
      sub: login,
      email: `${login.replace("unverified-", "")}@example.com`,
      email_verified: !login.startsWith("unverified-"),
    }),
  }),
});
// Its pages would otherwise fetch a font from the internet.
provider.use(async (context, next) => {
  await next();
  context.set("Content-Security-Policy", "default-src 'self' 'unsafe-inline'");
});
server.on("request", provider.callback());
console.log(url);
