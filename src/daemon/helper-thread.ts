import { helperJobs } from './helper-jobs.js';
import { serveJobs } from './thread.js';

serveJobs(helperJobs);
