# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Debian's servers, on the guest's loopback. Each function returns once its server answers, and
# leaves in $server the process that serves.

# start_redis [OPTION...] needs redis-server and redis-cli.
start_redis() {
	redis-server --bind 127.0.0.1 --save '' --enable-debug-command local "$@" >redis.log &
	server=$!
	await redis-cli ping
}

# start_nginx [OPTION-OF-LISTEN...] needs nginx and ab. It has one worker, which serves $url, by
# the directive in $answer if there is one.
start_nginx() {
	url=http://127.0.0.1:8080/
	cat >nginx.conf <<-END
		daemon off;
		pid nginx.pid;
		events {}
		http {
			access_log access.log;
			$(printf '%s_temp_path .;' client_body proxy fastcgi uwsgi scgi)
			server { listen 127.0.0.1:8080 $*; location / { ${answer:-return 200 hello}; } }
		}
	END
	mkdir nginx
	nginx -p /tmp/nginx -c /tmp/nginx.conf -e error.log &
	await ab -n 1 "$url"
	read -r server _ <"/proc/$!/task/$!/children" || [[ $server ]]
}

# start_proxy SECONDS needs python3 too. nginx passes each request through a Unix socket to
# `backend`, which sleeps that long before it answers.
start_proxy() {
	cat >backend.py <<-END
		import os, socket, time
		open("/proc/self/comm", "w").write("backend")
		os.umask(0)
		listener = socket.create_server("/tmp/backend", family=socket.AF_UNIX)
		while True:
		    with listener.accept()[0] as client:
		        client.recv(4096)
		        time.sleep($1)
		        client.sendall(b"HTTP/1.0 200 OK\r\n\r\nhello")
	END
	python3 -IS backend.py &
	await test -S backend
	answer='proxy_pass http://unix:/tmp/backend' start_nginx backlog=511
}

# start_postgres [OPTION...] needs postgres and psql. It finds its files from where it is unpacked.
start_postgres() {
	tar -xf "$DEBIAN/database.tar" --no-same-owner
	chown -R nobody database
	export PGHOST=/tmp PGUSER=postgres
	setpriv --reuid=nobody "$DEBIAN"/usr/lib/postgresql/*/bin/postgres -D database -k /tmp \
		-c listen_addresses=127.0.0.1 -c fsync=off -c jit=off -c shared_buffers=16MB "$@" \
		&>postgres.log &
	server=$!
	await psql -c 'select 1'
}
