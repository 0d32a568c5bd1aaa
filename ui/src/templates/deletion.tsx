import { act } from "../lib/acting";
import { apiOf, type Kind, pageOf } from "../lib/kinds";
import type { Resource } from "../lib/types";
import type { Run } from "../parts/action";
import { Button } from "../parts/controls";
import { Dialog, showDialog } from "../parts/dialog";
import { Targets } from "../parts/targets";
import { tell } from "../parts/toast";

interface DeleteProps {
  kind: Kind;
  resource: Resource;
  warning: string;
  /** Called if it is refused, so that the page shows the object as it is now. */
  reload: () => void;
}

/** For a template or a cron workflow. */
export function DeleteButton({ kind, resource, warning, reload }: DeleteProps) {
  const { metadata } = resource;
  const action = async (run: Run) => {
    try {
      await act("DELETE", apiOf(kind, metadata), undefined, { kind, object: resource });
    } catch (error) {
      reload();
      throw error;
    }
    tell(`Deleted ${metadata.name}`);
    run.goTo(pageOf(kind, { namespace: metadata.namespace }));
  };
  const ask = () =>
    showDialog(
      <Dialog title={`Delete ${metadata.name}?`} verb="Delete" isDangerous action={action}>
        <p class="muted">{warning} This cannot be undone.</p>
        <Targets targets={[resource]} version={() => `Version ${metadata.resourceVersion}`} />
      </Dialog>,
    );
  return <Button label="Delete" icon="trash" onClick={ask} />;
}
