// Package deploy holds only tests, of the files in this folder and of docker-compose.yml. It is a module of its own so
// that Compose's and Kubernetes's types stay out of Weir's dependencies.
package deploy
