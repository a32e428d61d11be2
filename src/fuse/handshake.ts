import { MAX_WRITE, type Reader, type Writer } from './wire.js';

const MINOR_VERSION = 39;
const MINOR_VERSION_OF_6_12 = 41;
const PAGE_SIZE = 4096;
/** RELEASE is a background request. With few of those allowed, the next command overtakes it. */
const MAX_BACKGROUND = 4096;

const ASYNC_READ = 1 << 0;
const ATOMIC_O_TRUNC = 1 << 3;
const BIG_WRITES = 1 << 5;
const DONT_MASK = 1 << 6;
const AUTO_INVAL_DATA = 1 << 12;
const DO_READDIRPLUS = 1 << 13;
const PARALLEL_DIROPS = 1 << 18;
const POSIX_ACL = 1 << 20;
const MAX_PAGES = 1 << 22;
const HANDLE_KILLPRIV_V2 = 1 << 28;
const INIT_EXT = 1 << 30;
const DIRECT_IO_ALLOW_MMAP = 1 << (36 - 32);

// Left out on purpose: WRITEBACK_CACHE hides who wrote.
const WANTED =
  ASYNC_READ |
  ATOMIC_O_TRUNC |
  BIG_WRITES |
  DONT_MASK |
  AUTO_INVAL_DATA |
  DO_READDIRPLUS |
  PARALLEL_DIROPS |
  MAX_PAGES |
  HANDLE_KILLPRIV_V2 |
  INIT_EXT;

/** What was agreed with the kernel. */
export class Features {
  /** Whether a direct handle can be mapped shared (Linux 6.6). */
  directMapping = false;
  /** Whether a stored page is cleared behind the file's end (Linux 6.12). A mapping would show what is there. */
  clearsStoredPages = false;

  constructor(readonly enforcesAcls: boolean) {}
}

export function answerInit(request: Reader, reply: Writer, features: Features): void {
  const offered = request.u32(12);
  const extended = offered & INIT_EXT ? request.u32(16) & DIRECT_IO_ALLOW_MMAP : 0;
  features.directMapping = extended !== 0;
  features.clearsStoredPages = request.u32(4) >= MINOR_VERSION_OF_6_12;
  reply.u32(7).u32(MINOR_VERSION).u32(request.u32(8));
  reply.u32(offered & (WANTED | (features.enforcesAcls ? POSIX_ACL : 0)));
  reply.u32(MAX_BACKGROUND | (MAX_BACKGROUND << 16)).u32(MAX_WRITE);
  const timeGranularity = 1;
  reply.u32(timeGranularity).u32(MAX_WRITE / PAGE_SIZE);
  reply.u32(extended).zeros(28);
}
