import type { Source } from "./types";

export function serverSource(): Source {
  const token = new URLSearchParams(location.search).get("token") ?? "";

  return {
    isReport: false,
    async ask(route, query) {
      const pairs = Object.entries(query).flatMap(([name, value]) =>
        value === undefined ? [] : [[name, String(value)]],
      );
      const reply = await fetch(`api/v1/${route}?${new URLSearchParams(pairs)}`, {
        headers: { Authorization: `Bearer ${token}` },
      }).catch(() => {
        throw new Error(
          "Lapwing does not answer. Check that `lapwing view` and any tunnel still run.",
        );
      });

      if (!reply.ok) throw new Error(await reply.text());
      return reply.json();
    },
  };
}
