// The state of one tab that survives a reload. A browser may deny or limit the storage.

export function loadPreference(key, defaultValue) {
  try {
    return JSON.parse(sessionStorage.getItem(`neurosim.${key}`)) ?? defaultValue;
  } catch {
    return defaultValue;
  }
}

export function savePreference(key, value) {
  try {
    sessionStorage.setItem(`neurosim.${key}`, JSON.stringify(value));
  } catch (error) {
    console.warn(error);
  }
}
