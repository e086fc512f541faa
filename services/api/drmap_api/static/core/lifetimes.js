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

export function atEnd(lifetime, action) {
  if (lifetime.aborted) action();
  else lifetime.addEventListener("abort", action, { once: true });
}
