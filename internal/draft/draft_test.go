package draft_test

import (
	"flag"
	"maps"
	"path"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"pgregory.net/rapid"

	"proofrig/internal/draft"
	"proofrig/internal/spec"
)

type texts = map[string]string

// drafted returns the draft of the folder dir, and what lint makes of it.
func drafted(t rapid.TB, repository texts, o draft.Options) (*draft.Draft, error) {
	root, files := fstest.MapFS{}, spec.Files{}
	for name, text := range repository {
		root[name], files[name] = &fstest.MapFile{Data: []byte(text)}, spec.File{Data: []byte(text)}
	}
	if o.Dir = path.Clean(o.Dir); o.Installed == nil {
		o.Installed = func(string) bool { return true }
	}
	d, err := draft.Write(draft.InFolder(root), o)
	if err != nil {
		t.Fatal(err)
	}
	files[path.Join(o.Dir, spec.ManifestName)], files[path.Join(o.Dir, draft.ContractName)] = spec.File{Data: []byte(d.Manifest)}, spec.File{Data: []byte(d.Contract)}
	_, err = spec.Load(o.Dir, files)
	return d, err
}

type project struct {
	files   texts
	options draft.Options
	// want has a line for each text that the draft must hold, or after ! must not.
	want string
}

func projects() map[string]project {
	express := texts{
		"package.json":      "\uFEFF" + `{"scripts": {"start": "node a.js", "build": "tsc", "test": "jest"}, "dependencies": {"pg": "8", "ioredis": "5", "knex": "3"}}`,
		"package-lock.json": "{}", ".nvmrc": "v22.1\n", "Dockerfile": "FROM node\nRUN apk add curl && \\\n npm ci\nEXPOSE 4100\n",
		"a.js": `app.get('/health', ok); app.listen(process.env.PORT || 4000); connect(process.env.DB_HOST, process.env["DB_PASSWORD"])`,
	}
	rack := texts{
		"Gemfile": "gem 'pg'\ngem 'rake'", "config.ru": "", "Rakefile": "Rake::TestTask.new { |t| t.warning = true }", ".env": "IN_FILE_KEY=1",
		"db/migrations/1.sql": "", "db/seed.sql": "select 1", "app.rb": `get ENV.fetch("MAPS_URL", "https://maps.example"), "key #{ENV.fetch("MAPS_KEY")}"
			use ENV.fetch('REGION'), ENV.fetch("DATABASE_URL"), ENV["THEME"], ENV["MODE"] || "a", ENV.fetch("IN_FILE_KEY"), ENV.fetch("POOL") { 5 }
			# get "https://old.example", ENV.fetch("OLD_KEY")
			puts "http://www.w3.org/2000/svg", "http://127.0.0.1:80"`,
	}
	with := func(base, more texts) texts {
		base = maps.Clone(base)
		maps.Copy(base, more)
		return base
	}
	return map[string]project{
		"node": {files: express, want: `tools: [node, npm]|install: npm ci|build: npm run build|# checks:|migrate: node_modules/.bin/knex migrate:latest|port: 4000
			ready: {http: /health}|DB_HOST: ${{ services.db.host }}|DB_PASSWORD: ${{ services.db.password }}|REDIS_URL: ${{ services.redis.url }}
			GET /health|Dockerfile is not used|!dockerfile:`},
		"no tools, with a Dockerfile": {express, draft.Options{Installed: func(string) bool { return false }},
			`dockerfile: Dockerfile|port: 4100|install: [npm]|runs apk|use: postgres|!tools:|!migrate:`},
		"no tools": {express, draft.Options{From: draft.FromSource, Installed: func(string) bool { return false }}, `image: node:22|install: npm ci|!tools:`},
		"go in a subfolder": {texts{
			"package.json": "{}", "svc/go.mod": "module m\ngo 1.26\nrequire (\n\tgithub.com/jackc/pgx/v5 v5.0.0\n\tgithub.com/redis/go-redis/v9 v9.0.0 // indirect\n)",
			"svc/cmd/api/main.go": "package main\nfunc main() { http.ListenAndServe(\":9090\", nil) }", "svc/cmd/mail-worker/main.go": "package main",
			"svc/cmd/tool/main.go": "package main", "svc/db/migrations/1_a.up.sql": "",
		}, draft.Options{Dir: "svc"}, `install: go mod download|go build -o bin/api ./cmd/api|run: bin/mail-worker|port: 9090|migrations: db/migrations|!redis|!bin/tool`},
		"go library": {files: texts{"go.mod": "module m"}, want: `run: go test ./...|!install:|!checks:`},
		"django": {files: texts{
			"manage.py": "", "requirements.txt": "Django\r\npsycopg[binary]\r\n# redis\r\n", "package.json": "{}",
			"Procfile": "web: gunicorn site.wsgi -b 0.0.0.0:$PORT\r\nrelease: ./go: now # ${{ x }}\r\ndb: celery worker\r\n",
		}, want: `pip install -r requirements.txt|manage.py migrate|run: . .venv/bin/activate; gunicorn site.wsgi -b 0.0.0.0:$PORT|job: "|package.json is not the app's|!redis`},
		"fastapi": {files: texts{
			"pyproject.toml": "[project]\ndependencies = ['fastapi', 'PyMySQL']", "alembic.ini": "", "src/shop/main.py": "api = FastAPI()",
		}, want: `pip install .|uvicorn shop.main:api --port $PORT|use: mysql|alembic upgrade head`},
		"flask": {files: texts{"requirements.txt": "flask\npytest", "app.py": "app = Flask(__name__)"}, want: "flask --app app:app run|\nchecks:|-m pytest|status in ["},
		"rails": {files: texts{"Gemfile": "source 'https://gems.example'\ngem 'pg'\ngem 'sidekiq'\n# gem 'mysql2'", "bin/rails": ""},
			want: `install: [gems.example, "*.gems.example"]|db:prepare|bundle exec sidekiq|use: redis|use: postgres|!mysql`},
		"prisma": {files: texts{
			"package.json": `{"main": "./s.js"}`, "s.js": "server.listen(7000)", "prisma/schema.prisma": `provider = "postgresql"`, "prisma/migrations/1_a/migration.sql": "",
		}, want: `run: node s.js|port: 7000|migrations: prisma/migrations|!install:`},
		"compose": {files: texts{
			".env.example": "PW=x", "web/Dockerfile": "FROM a\nRUN pip install x\nEXPOSE 5000", "api/Dockerfile": "FROM a", "proxy/site.conf": "proxy_pass http://api:7070;",
			"db/migrations/1.sql": "", "docker-compose.yml": `services:
  proxy: {image: nginx, ports: [80], volumes: [./proxy:/etc/nginx, ./local.conf:/etc/local.conf]}
  web: {build: web, env_file: .env}
  mailer: {build: web, command: mail}
  api: {build: api}
  db-migrate: {image: tool}
  db: {image: postgres, environment: [POSTGRES_PASSWORD=$PW]}`,
		}, want: "env_file: .env.example|install: [pip]|web:\n    port: 5000|api:\n    port: 7070|db-migrate:\n    job: []|!mailer:|service: web|#   db: {migrations: db/migrations}|empty folder at /etc/local.conf"},
		"compose for the database alone": {files: with(express, texts{"compose.yaml": "services:\n  web: {image: redis}\n  main-db: {image: postgres, environment: [POSTGRES_PASSWORD=x]}"}),
			want: "compose: compose.yaml|main-db:\n    migrate:|web2:\n    run:" + `|${{ services["main-db"].host }}|${{ services.web.url }}|!use:`},
		"compose with a built database": {files: texts{
			"compose.yaml": "services: {db: {build: db, ports: [5432]}, web: {image: web, ports: [80]}}", "db/Dockerfile": "FROM tool AS made\nFROM --platform=linux postgres:16\n",
		}, want: `db is built on postgres:16|#   db: {use: postgres, image: postgres:16}|service: web`},
		"compose with init scripts": {files: texts{
			"Procfile": "web: serve", "db/1.sql": "", "compose.yaml": "services: {db: {image: mariadb, volumes: ['./db:/docker-entrypoint-initdb.d']}}",
		}, want: `run: serve|!migrations:`},
		"rack": {files: rack, want: `MAPS_KEY: made-up|# REGION: VALUE|REGION is not set, and app.rb requires it|also reads THEME:|seed: db/seed.sql|is seeded from
			names maps.example (app.rb): a call|#     hosts: [maps.example]|#   tests: bundle exec rake test|take the # off checks|DATABASE_URL: ${{
			!# DATABASE_URL|!MAPS_URL|!POOL|!OLD_KEY|!MODE|!old.example|!w3.org|!127.0|!IN_FILE`},
		"a seed that the app loads":   {files: with(rack, texts{"boot.rb": `load_sql "db/seed.sql"`}), want: "#     seed: [db/seed.sql]|is not seeded|!\n    seed:"},
		"a seed with no tables":       {files: texts{"Procfile": "web: x", "a.py": "import psycopg", "seeds.sql": "select 1"}, want: "#     seed: [seeds.sql]|!\n    seed:"},
		"a seed among the migrations": {files: texts{"Procfile": "web: x", "a.py": "import psycopg", "db/schema.sql": "", "db/seed.sql": "select 1"}, want: "lies among them|!seed:"},
		"a named Rake task":           {files: texts{"Gemfile": "gem 'rake'", "config.ru": "", "Rakefile": "Rake::TestTask.new(:unit)"}, want: "\nchecks:\n  tests: bundle exec rake unit"},
		"no rake":                     {files: with(rack, texts{"Gemfile": ""}), want: `the Gemfile lacks rake|!tests:`},
		"variables of Python":         {files: texts{"Procfile": "web: x", "a.py": "os.environ['ZONE']\nos.environ['MINE'] = 'x'\nos.getenv('SOFT', 1)"}, want: `# ZONE: VALUE|!MINE|!SOFT`},
		"php": {files: texts{"index.php": `if ($path === '/health') echo getenv('MOTTO');`},
			want: `tools: [php]|run: php -S localhost:$PORT index.php|port: 8080|GET /health|also reads MOTTO|!nothing says`},
		"php with assets": {files: texts{"public/index.php": "", "composer.json": "{}", "package.json": `{"scripts": {"dev": "vite"}}`},
			want: `localhost:$PORT -t public|composer.json is not installed|!npm run`},
		"java": {files: texts{"Main.java": "void main() { HttpServer.create(new InetSocketAddress(7001), 0); }"}, want: `tools: [java]|run: java Main.java|port: 7001|!build:`},
		"java in two files": {files: texts{"App.java": "package shop;\nvoid main() {}", "Web.java": "new ServerSocket(7002)"},
			want: `build: javac -d classes *.java|run: java -cp classes shop.App|port: 7002`},
		"java that serves nothing": {files: texts{"Main.java": "void main() {}"}, want: `nothing says how the app starts`},
		"maven":                    {files: texts{"pom.xml": ""}, want: `no build is drafted from pom.xml`},
		"compose with a seed and a host": {files: texts{
			"compose.yaml": "services: {db: {image: mariadb}, web: {build: ., ports: [80]}}", "Dockerfile": "FROM a", "db/seeds.sql": "", "a.js": "fetch(`https://maps.example/${id}`)",
		}, want: `#     seed: [db/seeds.sql]|hosts: [maps.example]`},
		"compose beside php": {files: texts{"index.php": "", "compose.yaml": "services: {db: {image: mariadb}}"}, want: `run: php -S|${{ services.db.url }}`},
		"only profiles":      {files: texts{"compose.yaml": "services: {a: {image: a, profiles: [x], ports: [80]}}"}, want: `profiles: ["*"]|GET /`},
		"nothing":            {files: texts{"README": ""}, want: `skip: |nothing says how the app starts`},
	}
}

func TestDrafts(t *testing.T) {
	for name, p := range projects() {
		d, err := drafted(t, p.files, p.options)
		all := d.Manifest + d.Contract + strings.Join(d.Guesses, "\n")
		var wrong []string
		for want := range strings.SplitSeq(strings.ReplaceAll(p.want, "\n\t\t\t", "|"), "|") {
			if text, absent := strings.CutPrefix(want, "!"); strings.Contains(all, text) == absent {
				wrong = append(wrong, want)
			}
		}
		if err != nil || wrong != nil {
			t.Errorf("%s: %v, and %q do not hold of:\n%s", name, err, wrong, all)
		}
	}
}

func TestTheSuggestedStubPassesLint(t *testing.T) {
	d, _ := drafted(t, texts{"Procfile": "web: x", "a.js": `fetch("https://maps.example/v1")`}, draft.Options{})
	proof, err := spec.Load(".", spec.Files{
		spec.ManifestName: {Data: []byte(strings.ReplaceAll(d.Manifest, "\n#   ", "\n  "))}, draft.ContractName: {Data: []byte(d.Contract)},
	})
	if err != nil {
		t.Fatal(err)
	}
	if stub, _ := proof.Manifest.Services.Get("outside"); len(stub.Hosts) != 1 || len(stub.Routes) != 1 {
		t.Errorf("there is no stub in:\n%s", d.Manifest)
	}
}

// Text from the repository stays text: whatever it is, the draft passes lint.
func TestAnyRepositoryGivesAValidDraft(t *testing.T) {
	_ = flag.Set("rapid.seed", "1")
	junk := rapid.SampledFrom([]string{"", "\n", " ", "#", ": ", "${{", "'", `"`, "\\", "\xff", "\x00", "é", "\t", "99999", "\u2028", "{", "]"})
	all := projects()
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(name string) bool { return strings.Contains(name, "compose") || name == "only profiles" })
	rapid.Check(t, func(t *rapid.T) {
		p, files := all[rapid.SampledFrom(names).Draw(t, "project")], texts{}
		for _, name := range slices.Sorted(maps.Keys(p.files)) {
			text := p.files[name]
			at := rapid.IntRange(0, len(text)).Draw(t, "at")
			folder := strings.NewReplacer("\x00", "", "\xff", "").Replace(junk.Draw(t, "folder"))
			files[strings.NewReplacer("cmd/api", "cmd/api"+folder, "db/", "db"+folder+"/", "shop/", "shop"+folder+"/").Replace(name)] = text[:at] + junk.Draw(t, "junk") + text[at:]
		}
		if d, err := drafted(t, files, p.options); err != nil {
			t.Fatalf("%v\n%s", err, d.Manifest)
		}
	})
}
