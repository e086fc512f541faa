// How long a part of the page is wanted, as an AbortSignal.

// Returns a function that ends the last lifetime and begins the next. All end with `within`.
export function lifetimes(within) {
  let current = null;
  return () => {
    current?.abort();
    current = new AbortController();
    return within ? AbortSignal.any([within, current.signal]) : current.signal;
  };
}

// Runs `action` with a lifetime that ends when the action does, however it does.
export async function during(action) {
  const lifetime = new AbortController();
  try {
    return await action(lifetime.signal);
  } finally {
    lifetime.abort();
  }
}
