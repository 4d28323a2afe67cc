import type { ComponentChildren } from "preact";
import type { Asked } from "../data/useAnswer";

interface AwaitedProps<T> {
  asked: Asked<T>;
  children: (answer: T) => ComponentChildren;
}

/** Shows the answer, or that it is on its way, or why it is not. */
export function Awaited<T>({ asked: { answer, error, isBusy }, children }: AwaitedProps<T>) {
  return (
    <div class="awaited" aria-busy={isBusy}>
      {error && (
        <p class="error" role="alert">
          {error}
        </p>
      )}
      {answer !== undefined ? children(answer) : !error && <p class="empty">Reading…</p>}
    </div>
  );
}
