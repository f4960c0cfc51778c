// How a page's built-ins are changed.

/** Changes the arguments with which a method is called. @type {(owner: any, name: string, change: (...values: any[]) => unknown[]) => void} */
export function adjust(owner, name, change) {
  const method = owner?.[name];
  // A proxy still prints as native code, which libraries check before they trust a method.
  if (method) owner[name] = new Proxy(method, { apply: (_, receiver, values) => Reflect.apply(method, receiver, change(...values)) });
}

/** Changes what a property gives. @type {(owner: object, name: string, change: (value: any, receiver: any) => unknown) => void} */
export function adjustGetter(owner, name, change) {
  const { get } = Object.getOwnPropertyDescriptor(owner, name) ?? {};
  if (!get) return;
  Object.defineProperty(owner, name, {
    get() {
      return change(get.call(this), this);
    },
  });
}

/** Changes what a property is given. @type {(owner: object, name: string, change: (value: any, receiver: any) => unknown) => void} */
export function adjustSetter(owner, name, change) {
  const { set } = Object.getOwnPropertyDescriptor(owner, name) ?? {};
  if (!set) return;
  Object.defineProperty(owner, name, {
    set(value) {
      set.call(this, change(value, this));
    },
  });
}
