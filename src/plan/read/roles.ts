import type { Tree } from '../../client/tree.js';
import { usageError } from '../../common/errors.js';
import { someOf } from '../../common/text.js';
import { CONFIG_FILE } from '../../control/protocol.js';
import type { Task } from '../task.js';
import { configOf } from './config.js';

/** Gives each task that names a role the role's write set. */
export function withRoles(tree: Tree, tasks: readonly Task[]): readonly Task[] {
  if (tasks.every((task) => task.role === undefined)) return tasks;
  const roles = new Map(Object.entries(configOf(tree).roles));
  return tasks.map((task) => {
    if (task.role === undefined) return task;
    const role = roles.get(task.role);
    if (!role) {
      throw usageError(
        `${task.place}: unknown role "${task.role}". ${CONFIG_FILE} has ${someOf([...roles.keys()]) || 'none'}`,
      );
    }
    if (role.readOnly && task.writes?.length) {
      throw usageError(`${task.place}: "${task.id}" declares writes, but its role "${task.role}" is read-only`);
    }
    return { ...task, roleWrites: role.write };
  });
}
