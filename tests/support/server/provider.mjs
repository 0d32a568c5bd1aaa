// A real OpenID Connect provider on loopback. Its login form takes any name, and a user's groups
// are the parts of that name. Two users also have the claim `teams`.
// Arguments: the folder that has the package, and the client's callback.
import { createServer } from "node:http";
import { createRequire } from "node:module";

const [folder, callback] = process.argv.slice(2);
const { default: Provider } = await import(createRequire(`${folder}/`).resolve("oidc-provider"));

const server = createServer().listen(0, "127.0.0.1", () => {
  const issuer = `http://127.0.0.1:${server.address().port}`;
  const provider = new Provider(issuer, {
    clients: [{ client_id: "tiphys", client_secret: "a s3cret+/", redirect_uris: [callback] }],
    claims: { email: ["email", "email_verified"], groups: ["groups", "teams"] },
    conformIdTokenClaims: false,
    findAccount: (_, sub) => ({
      accountId: sub,
      claims: () => ({
        sub,
        email: `${sub}@example.com`,
        email_verified: true,
        groups: sub.split("-"),
        teams: { "dev-red": ["red"], "dev-none": [] }[sub],
      }),
    }),
  });
  server.on("request", provider.callback());
  console.log(`issuer ${issuer}`);
});
