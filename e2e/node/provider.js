// An OpenID provider for tests: node provider.js ISSUER CALLBACK. Any password signs in the address that is typed.
import Provider from "oidc-provider";

const [issuer, callback] = process.argv.slice(2);
const provider = new Provider(issuer, {
  clients: [{ client_id: "lenscol", client_secret: "the-secret", redirect_uris: [callback] }],
  claims: { email: ["email", "email_verified"], groups: ["groups"] },
  findAccount: (_, id) => ({
    accountId: id,
    claims: () => ({ sub: id, email: id, email_verified: !id.startsWith("unverified"), groups: id.startsWith("guest") ? [] : ["agents"] }),
  }),
});
// Its pages would load a font from another site, and it has no icon.
provider.use(async (ctx, next) => {
  if (ctx.path === "/favicon.ico") return void (ctx.status = 204);
  await next();
  if (typeof ctx.body === "string") ctx.body = ctx.body.replace(/@import url\([^)]*\);/, "");
});
provider.listen(Number(new URL(issuer).port), "127.0.0.1", () => console.log("listening"));
