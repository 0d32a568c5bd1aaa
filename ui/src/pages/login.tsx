import { useState } from "preact/hooks";
import { draftKeys, forgetDrafts } from "../editor/drafts";
import { messageOf, send, withQuery } from "../lib/api";
import { count } from "../lib/format";
import { useJson, useTitle } from "../lib/hooks";
import { navigate } from "../lib/router";
import { ActionButton } from "../parts/action";
import { Button } from "../parts/controls";
import { Dialog, showDialog } from "../parts/dialog";
import { Logo } from "../parts/icon";
import { Markdown } from "../parts/markdown";
import { Await, Notice } from "../parts/states";

export interface Modes {
  modes: string[];
  cluster: boolean;
}

// The server answers a login link that it refuses with this page, and with the reason.
const refusal = document.querySelector<HTMLMetaElement>("meta[name=refusal]")?.content;
if (refusal) navigate("login", { replace: true });

function TokenForm({ isCluster, destination }: { isCluster: boolean; destination: string }) {
  const [token, setToken] = useState("");
  const [error, setError] = useState("");
  const submit = (event: Event) => {
    event.preventDefault();
    send("POST", "auth/login", { token }).then(
      () => location.replace(destination),
      (caught) => setError(messageOf(caught)),
    );
  };
  return (
    <form class="stack" onSubmit={submit}>
      <div class="field">
        <label for="token">Token</label>
        <input
          id="token"
          type="password"
          autocomplete="off"
          required
          value={token}
          onInput={(event) => setToken(event.currentTarget.value)}
        />
        {isCluster ? (
          <small>
            A Kubernetes token, such as <code>kubectl create token ACCOUNT</code> prints.
          </small>
        ) : (
          <small>
            <code>tiphys auth token</code> prints it. Or open the link that{" "}
            <code>tiphys auth url</code> prints.
          </small>
        )}
      </div>
      {error && <Notice>{error}</Notice>}
      <Button label="Log in" look="primary" />
    </form>
  );
}

/** `address` is the page to go on to, below the base path. */
export function Login({ address }: { address: string }) {
  useTitle("Log in");
  const loaded = useJson<Modes>("auth/modes");
  const destination = new URL(document.baseURI).pathname + address;
  return (
    <main class="login">
      <div class="card stack">
        <Logo />
        <h1>Log in to Tiphys</h1>
        {refusal && (
          <Notice>
            <span>
              The login failed: <Markdown text={refusal} hasLinks={false} />
            </span>
          </Notice>
        )}
        <Await loaded={loaded}>
          {({ modes, cluster }) => (
            <>
              {modes.includes("sso") && (
                <a
                  class="button primary"
                  href={withQuery("oauth2/redirect", { redirect: destination })}
                >
                  Log in with single sign-on
                </a>
              )}
              {modes.includes("client") && (
                <TokenForm isCluster={cluster} destination={destination} />
              )}
              {modes.includes("server") && (
                <ActionButton label="Go on as the server" perform={() => logOut(destination)} />
              )}
            </>
          )}
        </Await>
      </div>
    </main>
  );
}

/** Drafts are discarded, since the next to log in may be someone else. */
export async function logOut(destination: string): Promise<void> {
  const leave = async () => {
    await send("POST", "auth/logout");
    forgetDrafts();
    location.assign(destination);
  };
  const drafts = draftKeys().length;
  if (!drafts) return leave();
  showDialog(
    <Dialog title="Log out?" verb="Log out" isDangerous action={leave}>
      <p class="muted">
        This discards {count(drafts, "draft")} that you have not saved or submitted.
      </p>
    </Dialog>,
  );
}
