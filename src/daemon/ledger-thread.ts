import { workerData } from 'node:worker_threads';
import { ledgerJobs } from './ledger-jobs.js';
import { serveJobs } from './thread.js';

serveJobs(ledgerJobs(workerData));
