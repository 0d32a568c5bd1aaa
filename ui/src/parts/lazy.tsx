import type { FunctionComponent } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";
import { Failure, Loading } from "./states";

/** A component whose code is fetched when it is first shown, so that the main bundle stays small. */
export function lazy<P extends object>(
  load: () => Promise<FunctionComponent<P>>,
): FunctionComponent<P> {
  let Loaded: FunctionComponent<P> | undefined;
  return (props) => {
    const [state, setState] = useState<{ error?: Error }>({});
    useLayoutEffect(() => {
      if (Loaded) return;
      load().then(
        (component) => {
          Loaded = component;
          setState({});
        },
        // A browser remembers a failed import, and an upgraded server has other files.
        () => setState({ error: new Error("The page's code could not be fetched.") }),
      );
    }, []);
    if (Loaded) return <Loaded {...props} />;
    return state.error ? (
      <Failure error={state.error} retry={() => location.reload()} />
    ) : (
      <Loading />
    );
  };
}
