import { useJson, useTitle } from "../lib/hooks";
import { ActionButton } from "../parts/action";
import { Facts } from "../parts/layout";
import { Await } from "../parts/states";
import { logOut, type Modes } from "./login";

interface Identity {
  name?: string;
  subject?: string;
  email?: string;
  issuer?: string;
  groups?: string[];
  serviceAccountName?: string;
}

export function Account() {
  useTitle("Account");
  const loaded = useJson<Identity>("api/v1/userinfo");
  const server = useJson<Modes>("auth/modes").data;
  const version = useJson<{ version: string }>("api/v1/version").data?.version;
  const nobody =
    server && (server.cluster ? "The server's own account" : "The user of the server's machine");
  return (
    <div class="page slim">
      <div class="heading">
        <h1>Account</h1>
        {server?.modes.some((mode) => mode !== "server") && (
          <ActionButton label="Log out" perform={() => logOut("login")} />
        )}
      </div>
      <div class="card padded">
        <Await loaded={loaded}>
          {(user) => (
            <Facts
              facts={[
                ["User", user.name || user.subject || nobody],
                ["Email", user.email],
                ["Groups", user.groups?.join(", ")],
                ["Issuer", user.issuer],
                ["Service account", user.serviceAccountName],
                ["Server", version],
                [
                  "Open source",
                  <a key="licences" class="link" href="assets/licences.txt">
                    Licences of the UI's libraries
                  </a>,
                ],
              ]}
            />
          )}
        </Await>
      </div>
    </div>
  );
}
