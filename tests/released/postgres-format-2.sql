-- The rows that sample.py wrote to PostgreSQL. They go on top of this format's migrations.
SET session_replication_role = replica;  -- no triggers, since the tallies are here
DELETE FROM morse_store;
INSERT INTO public.agents (id, room_id, key, name, is_operator, joined, present, by_command, idle, revision, seen_at, notices, status, harness, note, role, skills, description, stop, stop_note, stop_ended_park, problem, problem_at, problem_detail, problem_of, status_at, departure, loop_with, left_off, left_off_at, worktree, branch, started_by, observed, turn_at, turn_ended_at, last_said, reminded, crashed, briefed_at, owes_turn, woken_at, retry_at, retries, problem_steady, turn_ended_steady) VALUES
	(2, 1, 'wéb', 'Wéb', false, true, false, false, false, 8, 1800000000, '[1000.0]', 'idle', 'codex', NULL, NULL, '[]', NULL, NULL, NULL, false, NULL, 0, NULL, NULL, 0, 'left', NULL, 0, 0, NULL, NULL, '', false, NULL, 0, NULL, false, false, 0, false, NULL, NULL, 0, NULL, NULL),
	(1, 1, 'api', 'api', false, true, false, false, false, 9, 1800000000, '[]', 'working', NULL, 'migrating', 'backend', '["sql"]', 'Owns the API', NULL, NULL, false, NULL, 0, NULL, NULL, 1800000000, 'left', NULL, 0, 0, NULL, NULL, '', false, NULL, 0, NULL, false, false, 0, false, NULL, NULL, 0, NULL, NULL),
	(3, 1, 'operator', 'operator', true, false, false, false, false, 0, 0, '[]', 'idle', NULL, NULL, NULL, '[]', NULL, NULL, NULL, false, NULL, 0, NULL, NULL, 0, NULL, NULL, 0, 0, NULL, NULL, '', false, NULL, 0, NULL, false, false, 0, false, NULL, NULL, 0, NULL, NULL),
	(4, 1, 'later', 'later', false, false, false, false, false, 0, 0, '[]', 'idle', NULL, NULL, NULL, '[]', NULL, NULL, NULL, false, NULL, 0, NULL, NULL, 0, NULL, NULL, 0, 0, NULL, NULL, '', false, NULL, 0, NULL, false, false, 0, false, NULL, NULL, 0, NULL, NULL),
	(5, 2, 'operator', 'operator', true, true, false, false, false, 1, 1800000000, '[]', 'idle', NULL, NULL, NULL, '[]', NULL, NULL, NULL, false, NULL, 0, NULL, NULL, 0, NULL, NULL, 0, 0, NULL, NULL, '', false, NULL, 0, NULL, false, false, 0, false, NULL, NULL, 0, NULL, NULL),
	(6, 2, 'builder', 'builder', false, true, true, true, false, 6, 1800000000, '[]', 'idle', NULL, NULL, NULL, '[]', NULL, NULL, NULL, false, NULL, 0, NULL, NULL, 1800000000, NULL, NULL, 0, 0, NULL, NULL, '', false, NULL, 0, NULL, false, false, 0, false, NULL, NULL, 0, NULL, NULL);
INSERT INTO public.ask_rates (room_id, low, high, asked_at, loop_at, loop_until) VALUES
	(1, 1, 2, '[1800000000]', NULL, 0);
INSERT INTO public.changes (agent_id, room_id, at, figures) VALUES
	(6, 2, 1800000000, '{"agent": "builder", "branch": "morse/builder", "base": "main", "commits": 1, "uncommitted": 0, "added": 9, "removed": 0, "file_count": 0, "files": ["export.py"], "base_conflicts": [], "overlaps": [], "head": "", "base_tip": "", "snapshot": ""}');
INSERT INTO public.deliveries (message_id, agent_id, room_id, sender_id, thread, steady, is_ask, conversation, copy_of, verdict, announced, inlined, reminded, redelivered, read_at, replied_at, session_id, handover, urgent, crossed, answered, muted) VALUES
	(3, 1, 1, 2, 3, 1000, true, true, NULL, 'conversation', true, false, false, false, 1800000000, 1800000000, NULL, NULL, false, NULL, false, false),
	(5, 2, 1, 1, 5, 1000, false, false, NULL, 'noticed', true, true, false, false, NULL, NULL, NULL, NULL, false, NULL, false, false),
	(6, 2, 1, 1, 6, 1000, false, false, 5, 'duplicate', false, false, false, false, NULL, NULL, NULL, NULL, false, NULL, false, false),
	(4, 2, 1, 1, 3, 1000, false, true, NULL, 'conversation', true, false, false, false, 1800000000, NULL, NULL, NULL, false, NULL, false, false),
	(7, 2, 1, 1, 7, 1000, false, false, NULL, 'muted', false, false, false, false, NULL, NULL, NULL, NULL, false, NULL, false, true),
	(8, 3, 1, 1, 8, 1000, true, true, NULL, 'offline', false, false, false, false, NULL, NULL, NULL, NULL, false, NULL, false, false),
	(9, 4, 1, 1, 9, 1000, false, false, NULL, 'offline', false, false, false, false, NULL, NULL, NULL, NULL, false, NULL, false, false),
	(11, 5, 2, 5, 11, 1000, false, false, NULL, 'offline', false, false, false, false, NULL, NULL, NULL, NULL, false, NULL, false, false),
	(10, 1, 1, 2, 10, 1000, false, false, NULL, 'pulled', false, false, false, true, NULL, NULL, NULL, NULL, false, '6,7', false, false);
INSERT INTO public.grants (id, key, name, room, is_person, issued_by, helper_of) VALUES
	(1, 'later', 'later', 'other', false, NULL, NULL);
INSERT INTO public.last_words (sender_id, agent_id, message_id) VALUES
	(1, 2, 7),
	(1, 3, 8),
	(1, 4, 9),
	(2, 1, 10),
	(5, 5, 11);
INSERT INTO public.messages (id, room_id, parent, sender_id, kind, at, reply_to, length, recipients, subject, body, person) VALUES
	(1, 1, NULL, 1, 'system', 1800000000, NULL, 10, '', NULL, 'api joined', false),
	(2, 1, NULL, 2, 'system', 1800000000, NULL, 10, '', NULL, 'Wéb joined', false),
	(3, 1, NULL, 2, 'ask', 1800000000, NULL, 11, 'api', 'Ports', 'Which port?', false),
	(4, 1, 3, 1, 'reply', 1800000000, NULL, 13, 'Wéb', NULL, '8080, 数据库 too', false),
	(5, 1, NULL, 1, 'broadcast', 1800000000, NULL, 14, 'all', NULL, 'schema is live', false),
	(6, 1, NULL, 1, 'message', 1800000000, NULL, 14, 'Wéb', NULL, 'schema is live', false),
	(7, 1, NULL, 1, 'message', 1800000000, NULL, 18, 'Wéb', NULL, 'nul  and escape ', false),
	(8, 1, NULL, 1, 'ask', 1800000000, NULL, 13, 'operator', NULL, 'May I deploy?', false),
	(9, 1, NULL, 1, 'message', 1800000000, NULL, 7, 'later', NULL, 'welcome', false),
	(10, 1, NULL, 2, 'message', 1800000000, NULL, 28, 'api', NULL, 'handed over, never confirmed', false),
	(11, 2, NULL, 5, 'message', 1800000000, NULL, 22, 'operator', NULL, 'a note in another room', false),
	(12, 2, NULL, 6, 'system', 1800000000, NULL, 14, '', NULL, 'builder joined', false),
	(13, 2, NULL, 6, 'task', 1800000000, NULL, 15, 'all', NULL, 'Page the export', false),
	(14, 2, 13, 6, 'reply', 1800000000, NULL, 98, '', NULL, 'Task 13 is done: Paged by 100
It is committed on morse/builder. The operator reviews and lands it.', false),
	(15, 1, NULL, 2, 'system', 1800000000, NULL, 8, '', NULL, 'Wéb left', false),
	(16, 1, NULL, 1, 'system', 1800000000, NULL, 8, '', NULL, 'api left', false);
INSERT INTO public.morse_store (format, wall, steady, uptime, id) VALUES
	(2, 1798723129.690361, 0.14687299728393555, 0.14687299728393555, '62f01722-c15d-40f4-aca7-3d0b38022663');
INSERT INTO public.mutes (agent_id, sender_id, thread, until_at, steady) VALUES
	(2, 1, NULL, 1800003600, 4600);
INSERT INTO public.pulse (room_id, slot, minute, mail, notices) VALUES
	(1, 0, 30000000, 8, 1),
	(2, 0, 30000000, 1, 0);
INSERT INTO public.rooms (id, key, name, origin, revision, deleted, converged) VALUES
	(2, 'other', 'other', NULL, 6, 0, false),
	(1, 'shop', 'shop', '\x2f70726f6a656374732f73686f70', 9, 0, false);
INSERT INTO public.search (message_id, terms, stems) VALUES
	(1, '''#1'' ''api'' ''join''', ' api join '),
	(2, '''#1'' ''join'' ''web''', ' web join '),
	(3, '''#1'' ''port'' ''which''', ' port which port '),
	(4, '''#1'' ''8080'' ''too'' ''库'' ''据'' ''数''', ' 8080 数 据 库 too '),
	(5, '''#1'' ''is'' ''live'' ''schema''', ' schema is live '),
	(6, '''#1'' ''is'' ''live'' ''schema''', ' schema is live '),
	(7, '''#1'' ''and'' ''escap'' ''nul''', ' nul and escap '),
	(8, '''#1'' ''deploi'' ''i'' ''mai''', ' mai i deploi '),
	(9, '''#1'' ''welcom''', ' welcom '),
	(10, '''#1'' ''confirm'' ''hand'' ''never'' ''over''', ' hand over never confirm '),
	(11, '''#2'' ''a'' ''anoth'' ''in'' ''note'' ''room''', ' a note in anoth room '),
	(12, '''#2'' ''builder'' ''join''', ' builder join '),
	(13, '''#2'' ''export'' ''page'' ''the''', ' page the export '),
	(14, '''#2'' ''100'' ''13'' ''and'' ''builder'' ''by'' ''commit'' ''done'' ''is'' ''it'' ''land'' ''mors'' ''on'' ''oper'' ''page'' ''review'' ''task'' ''the''', ' task 13 is done page by 100 it is commit on mors builder the oper review and land it '),
	(15, '''#1'' ''left'' ''web''', ' web left '),
	(16, '''#1'' ''api'' ''left''', ' api left ');
INSERT INTO public.status_changes (id, agent_id, at, status, note) VALUES
	(1, 1, 1800000000, 'working', 'migrating'),
	(2, 6, 1800000000, 'working', 'Page the export'),
	(3, 6, 1800000000, 'idle', NULL);
INSERT INTO public.tallies (agent_id, name, total, pruned) VALUES
	(1, 'conversation', 1, 0),
	(2, 'conversation', 1, 0),
	(2, 'pending', 0, 0),
	(2, 'noticed', 1, 0),
	(2, 'notices', 1, 0),
	(2, 'duplicate', 1, 0),
	(2, 'deliveries', 4, 0),
	(2, 'muted', 1, 0),
	(2, 'unread', 3, 0),
	(3, 'deliveries', 1, 0),
	(3, 'offline', 1, 0),
	(3, 'unread', 1, 0),
	(4, 'deliveries', 1, 0),
	(4, 'offline', 1, 0),
	(4, 'unread', 1, 0),
	(1, 'deliveries', 2, 0),
	(1, 'pending', 0, 0),
	(1, 'pulled', 1, 0),
	(5, 'deliveries', 1, 0),
	(5, 'offline', 1, 0),
	(5, 'unread', 1, 0),
	(6, 'presence_lines', 1, 0),
	(2, 'presence_lines', 2, 0),
	(1, 'unread', 1, 0),
	(1, 'presence_lines', 2, 0);
INSERT INTO public.tasks (id, room_id, state, finished, author_id, owner_id, offered_to, created_at, changed_at, addressees, after, title, note, paths, branch, commit_id, earlier, base, landed_in, compared_with, changed_steady) VALUES
	(13, 2, 'done', true, 6, 6, NULL, 1800000000, 1800000000, '[]', '[]', 'Page the export', 'Paged by 100', '[]', 'morse/builder', 'c0ffee0000000000000000000000000000000000', '[]', NULL, NULL, NULL, 1000);
INSERT INTO public.thread_members (thread, agent_id, wrote, heard_from) VALUES
	(3, 1, 4, NULL),
	(3, 2, NULL, 1),
	(13, 6, 14, NULL);
INSERT INTO public.tokens (id, digest, key, name, is_person, room, parent_id, purpose, created_at, expires_at, used_at, issued_by) VALUES
	(1, 'dddddddddddddddddddddddddddddddddddddddddddddddddddddddddddddddd', 'later', 'later', false, 'other', NULL, NULL, 1800000000, NULL, NULL, NULL);
INSERT INTO public.usage (agent_id, source, at, input, output, cached, context, context_window, cost) VALUES
	(6, 'first', 1800000000, 1200, 300, 800, 1500, 200000, 0.25);
INSERT INTO public.writes (lock, process, number, at) VALUES
	(7721534983093012951, '9062d6c2bbdf4c92', 7, '2026-12-31 13:18:49.902106+00'),
	(3032650122742602627, 'e33e7f4ba6af3a94', 17, '2026-12-31 13:18:49.976775+00');
SELECT pg_catalog.setval('public.agents_id_seq', 6, true);
SELECT pg_catalog.setval('public.grants_id_seq', 1, true);
SELECT pg_catalog.setval('public.messages_id_seq', 16, true);
SELECT pg_catalog.setval('public.requests_id_seq', 1, false);
SELECT pg_catalog.setval('public.rooms_id_seq', 2, true);
SELECT pg_catalog.setval('public.status_changes_id_seq', 3, true);
SELECT pg_catalog.setval('public.tokens_id_seq', 1, true);
