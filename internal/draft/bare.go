package draft

import (
	"path"
	"strings"

	"proofrig/internal/shell"
)

// php is an app that PHP's own server can run.
func (d *drafter) php() *stack {
	index := d.first("public/index.php", "index.php")
	if index == "" {
		return nil
	}
	// As a router, the script would be given the requests for the files beside it too.
	serves := index
	if index != "index.php" || len(d.matching(`^[^/]+\.php$|\.(html|css|js)$`)) > 1 {
		serves = "-t " + path.Dir(index)
	}
	s := &stack{
		name: "a PHP app", from: index, tools: []string{"php"}, image: "php:8-cli",
		processes: []process{{name: "web", command: "php -S localhost:$PORT " + serves, from: index, web: true, port: 8080}},
	}
	if d.has("composer.json") && !d.has("vendor/autoload.php") {
		s.unfinished = "composer.json is not installed: add composer to tools, `composer install` as install, and its hosts under egress.install"
	}
	return s
}

// java is a server whose files lie at the top, with no build tool.
func (d *drafter) java() *stack {
	if file := d.first("pom.xml", "build.gradle", "build.gradle.kts"); file != "" {
		return &stack{
			name: "a Java project", from: file, tools: []string{"java"}, image: "eclipse-temurin:21",
			unfinished: "no build is drafted from " + file + ": add its tool, and write install, egress.install and build",
		}
	}
	files, main, serves := d.matching(`^\w+\.java$`), "", false
	for _, file := range files {
		if matches(`\bvoid\s+main\s*\(`, d.code[file]) && (main == "" || file == "Main.java") {
			main = file
		}
		serves = serves || matches(`\b(Https?Server|ServerSocket)\b`, d.code[file])
	}
	if main == "" {
		return nil
	}
	s := &stack{name: "a Java program", from: main, tools: []string{"java"}, image: "eclipse-temurin:21"}
	run := shell.Join("java", main)
	if len(files) > 1 { // before version 22, java compiles only the file that it is given
		class := strings.TrimPrefix(find(`(?m)^package\s+([\w.]+)`, d.code[main])+"."+strings.TrimSuffix(main, ".java"), ".")
		s.tools, s.build, run = append(s.tools, "javac"), "javac -d classes *.java", shell.Join("java", "-cp", "classes", class)
	}
	if serves {
		s.processes = []process{{name: "web", command: run, from: main, web: true}}
	}
	return s
}
