/** How a kind of session is treated. Code asks for the trait that it means, and never for the kind. */
export interface Traits {
  /**
   * It stands for the user: it may grant, unmount, act for other sessions, and edit the config and git's own files.
   * It sees everyone's notices, and the config's `guests` sets its rights.
   */
  readonly isUser: boolean;
  /** To git it is a party of its own, with its own index. The sessions without one share the repository's. */
  readonly hasOwnIndex: boolean;
  /** Its saves are edits: it builds on what it wrote before, and nobody may replace its unfinished work unread. */
  readonly makesEdits: boolean;
  /** Its processes carry its stamp, it is on record across mounts, and its name can be resumed. Others end with a terminal. */
  readonly isRegistered: boolean;
  /** Each of its saves is made from the saving process's own read, however long that process has run. */
  readonly savesWhatItReads: boolean;
  /** It may replace or delete only what is kept first, and what it writes into an output folder was not built there. */
  readonly destroysNothing: boolean;
  /** While no other named session lives, its children aside, it and the guests are one party to git. */
  readonly joinsGuests: boolean;
  /** It does part of its parent's work, so it keeps no ancestor from a path or a branch, and all that it leaves is theirs. */
  readonly worksForParent: boolean;
}

export const GUEST: Traits = {
  isUser: true,
  hasOwnIndex: false,
  makesEdits: false,
  isRegistered: false,
  savesWhatItReads: false,
  destroysNothing: false,
  joinsGuests: false,
  worksForParent: false,
};
export const NAMED: Traits = {
  isUser: false,
  hasOwnIndex: true,
  makesEdits: true,
  isRegistered: true,
  savesWhatItReads: false,
  destroysNothing: false,
  joinsGuests: false,
  worksForParent: false,
};

/** An `agent` was found to be one, and a `sub-agent` works for another. */
export type Kind = 'agent' | 'sub-agent';

export const TRAITS_OF: Record<Kind, Traits> = {
  agent: { ...NAMED, joinsGuests: true },
  'sub-agent': { ...NAMED, worksForParent: true },
};

/** No named session may have such a name. */
export const isGuestName = (name: string): boolean => /^guest-\d+$/.test(name);

/** Whether this is a name that `undo` or `restore` gives its session. The ledger has nothing else to tell such a session by. */
export const isRewriter = (session: string): boolean => /^(?:undo|restore)-[0-9a-f]{6}$/.test(session);
